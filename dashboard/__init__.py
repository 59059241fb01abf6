"""What people and scripts touch: settings, pages, admin, API and commands."""
