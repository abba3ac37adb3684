"""Scorecards: additive rule models, generated under the softmax loss."""
