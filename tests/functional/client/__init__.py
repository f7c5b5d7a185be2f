"""The SDK, the command line and Ansible."""
