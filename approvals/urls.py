from django.urls import path

from approvals import views

urlpatterns = [
    path("queue/", views.queue_page, name="queue"),
    path("queue/list/", views.queue_list, name="queue_list"),
    path("queue/<int:pk>/", views.proposal_page, name="proposal"),
    path("queue/<int:pk>/state/", views.proposal_state, name="proposal_state"),
    path("queue/<int:pk>/violations/", views.show_reply_violations, name="reply_violations"),
    path("reviews/", views.reviews_page, name="reviews"),
    path("tasks/", views.tasks_page, name="tasks"),
    path("tasks/<int:pk>/", views.task_step, name="task_step"),
]
