"""The `fleet` of parameter-server scripts. They can train without servers, and raise when they ask for one."""
