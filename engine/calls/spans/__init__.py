"""Receives the OpenTelemetry spans of targets' calls, and turns them into traces."""
