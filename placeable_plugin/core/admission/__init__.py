"""Whether a project may book something: row limits, quota, its share and floors."""
