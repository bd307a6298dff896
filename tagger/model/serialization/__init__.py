"""The model file: its container, a serializer for each component, and format migrations."""
