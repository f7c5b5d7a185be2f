"""The code that runs inside the processes of a sandbox."""
