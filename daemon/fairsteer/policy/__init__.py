"""The committee's policy: its file, periods, domain matching, targets and the estimator."""
