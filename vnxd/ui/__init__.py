"""What people see: the commands' text output, the `top` screen, and the report and rot pages."""
