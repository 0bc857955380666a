"""Tables derived from the events. They come out the same however the events are split into batches."""
