"""What someone with access to a gallery's database might run. It has 25 events."""

ON_EITHER_COPY = [
    "UPDATE events SET sealed = zeroblob(length(sealed)) WHERE position = 5",
    "UPDATE events SET sealed = substr(sealed, 1, 5) WHERE position = 5",
    "UPDATE events SET sealed = 'text' WHERE position = 0",
    "UPDATE events SET leaf = 7 WHERE position = 5",
    "REPLACE INTO events SELECT 3 - position, leaf, sealed FROM events WHERE position < 4",
    "INSERT INTO events SELECT 25, leaf, sealed FROM events WHERE position = 1",
    "INSERT INTO events SELECT -1, leaf, sealed FROM events WHERE position = 1",
    "DELETE FROM events WHERE position = 5",
    "DELETE FROM events WHERE position = 24",
    "DELETE FROM events",
    "DROP TABLE events",
    "CREATE TRIGGER keep BEFORE UPDATE ON events BEGIN SELECT RAISE(IGNORE); END",
    "PRAGMA user_version = 1",
    "PRAGMA journal_mode = WAL",
    "UPDATE parts SET content = replace(content, '25', '24') WHERE name = 'checkpoint'",
    """UPDATE parts SET content = replace(content, '"spread"', '"level"') WHERE name = 'model'""",
    "DELETE FROM parts",
    "INSERT INTO parts VALUES ('index/9', 'planted')",
]
# On a gallery with grids and crops. Number 8 is the grid of event 4, and 9 its crop.
ON_THE_DETAILS = [
    "UPDATE details SET sealed = zeroblob(length(sealed)) WHERE number = 8",
    "UPDATE details SET sealed = substr(sealed, 1, 5) WHERE number = 9",
    "UPDATE details SET sealed = (SELECT sealed FROM details WHERE number = 2) WHERE number = 8",
    "UPDATE details SET sealed = (SELECT sealed FROM details WHERE number = 9) WHERE number = 8",
    "INSERT INTO details SELECT 500, sealed FROM details WHERE number = 8",
    "DELETE FROM details WHERE number = 8",
    "DROP TABLE details",
]
ON_THE_INDEX = [
    "UPDATE parts SET content = randomblob(length(content)) WHERE name = 'index'",
    "UPDATE parts SET content = randomblob(length(content)) WHERE name = 'index/1'",
    "DELETE FROM parts WHERE name = 'index/1'",
]
