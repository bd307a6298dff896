"""Word classes: text -> neighbor counts -> vectors -> a binary tree of classes."""
