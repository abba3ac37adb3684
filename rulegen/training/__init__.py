"""Training code shared by all methods: estimator base, data, cross-validation, parallelism."""
