"""The split statistics. `interface` says what each must provide."""
