"""The pages. Each gathers from `client/` and fills a template, and its forms post to the API."""
