"""The fitted model: rules, scoring, explanations, metrics and the model file."""
