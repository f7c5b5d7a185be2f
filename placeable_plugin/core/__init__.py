"""Pure logic, with no import from OpenStack or SQLAlchemy."""
