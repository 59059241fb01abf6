"""Tables, sentences and marks, shared by pages, commands and the API."""
