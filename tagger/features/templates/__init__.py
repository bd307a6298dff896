"""Feature templates: syntax, filters, resources and expansion."""
