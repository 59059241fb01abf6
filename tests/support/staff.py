"""Accounts for tests of who may do what."""

from django.contrib.auth.models import Permission, User


def staff_with(*codenames):
    user = User.objects.create_user(f"staff-{User.objects.count()}", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
    return user
