description: A small example. Delete this folder, its landing files and its test once you have tables of your own.
owner: Data Team
