from django.urls import path
from search import views

urlpatterns = [
    path("", views.home, name="home"),
    path("progress/", views.progress, name="progress"),
    path("sites/<uuid:pk>/stop/", views.stop, name="stop"),
    path("sites/<uuid:pk>/remove/", views.remove, name="remove"),
]
