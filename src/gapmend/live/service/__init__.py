"""`gapmend live`: take readings from an MQTT broker, and keep them in a database."""
