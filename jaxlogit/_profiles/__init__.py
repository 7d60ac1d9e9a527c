"""The least loss within a subspace, for profile likelihoods and for Firth's estimate."""
