"""Statistical methods: confidence intervals, paired tests, histograms, and agreement between evaluators and labels."""
