from medallion_assets.cli import main

main(prog_name="medallion")
