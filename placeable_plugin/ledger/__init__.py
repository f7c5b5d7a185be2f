"""The part that runs in placement-api: the tables, the guard and their routes."""
