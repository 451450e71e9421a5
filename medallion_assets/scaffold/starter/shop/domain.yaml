description: A small example. Rename this folder, and replace its tables with your own.
owner: Data Team
