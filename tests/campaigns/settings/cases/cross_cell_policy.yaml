# By default nobody may move a server to another cell.
"compute:servers:resize:cross_cell": "role:admin"
