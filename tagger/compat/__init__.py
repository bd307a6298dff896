"""Drop-in replacements for CRF++ and sklearn-crfsuite, built on the native model and training."""
