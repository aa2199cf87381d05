"""The gateway: Requal holds a target's credential, and sends each request itself."""
