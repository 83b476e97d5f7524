"""Time series: sorted, without repeats, and cut into lags and the values that follow them."""
