"""The ledger in a running Placement, mostly on MariaDB."""
