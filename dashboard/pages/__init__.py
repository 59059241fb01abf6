"""One module per page. Each offers its own `urlpatterns`."""
