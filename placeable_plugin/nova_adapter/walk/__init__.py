"""The operator's request filters, filters and weighers, as a walk uses them."""
