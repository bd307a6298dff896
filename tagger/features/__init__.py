"""Templates, the features that they expand to, and the index of features. Strings end here."""
