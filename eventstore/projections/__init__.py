"""Tables derived from the events. However the events are cut into batches, the tables come out the same."""
