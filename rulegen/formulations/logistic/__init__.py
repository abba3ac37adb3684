"""Rule coefficients under the softmax loss, for fitted rankings and scorecards."""
