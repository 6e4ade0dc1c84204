"""What `fleet` is made of: the strategy, the role of this process, and the groups of a hybrid job."""
