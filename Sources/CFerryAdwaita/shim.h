// The desktop app uses only the API of GTK 4.8 and libadwaita 1.2. Later versions deprecate parts of that
// API, so deprecation warnings are disabled.
#define GDK_DISABLE_DEPRECATION_WARNINGS
#define ADW_DISABLE_DEPRECATION_WARNINGS
#include <adwaita.h>
#include <glib-unix.h>
#include <unistd.h>

// Swift imports neither variadic functions nor macros with arguments, so these functions wrap them.
static inline void ferry_set_text(gpointer object, const char *name, const char *value) {
  g_object_set(object, name, value, NULL);
}
static inline void ferry_set_flag(gpointer object, const char *name, _Bool value) {
  g_object_set(object, name, (gboolean)value, NULL);
}
static inline void ferry_set_number(gpointer object, const char *name, double value) {
  g_object_set(object, name, value, NULL);
}
static inline void ferry_set_object(gpointer object, const char *name, gpointer value) {
  g_object_set(object, name, value, NULL);
}
// Returns a copy of a string property, which the caller must free with g_free.
static inline char *ferry_copy_text(gpointer object, const char *name) {
  char *value = NULL;
  g_object_get(object, name, &value, NULL);
  return value;
}
static inline _Bool ferry_get_flag(gpointer object, const char *name) {
  gboolean value = FALSE;
  g_object_get(object, name, &value, NULL);
  return value;
}
static inline void ferry_set_accessible_label(gpointer widget, const char *label) {
  gtk_accessible_update_property(GTK_ACCESSIBLE(widget), GTK_ACCESSIBLE_PROPERTY_LABEL, label, -1);
}
static inline GType ferry_string_type(void) { return G_TYPE_STRING; }
static inline const GVariantType *ferry_variant_string_type(void) { return G_VARIANT_TYPE_STRING; }
// Returns the arguments for the D-Bus method org.freedesktop.Notifications.Notify.
static inline GVariant *ferry_notify_arguments(const char *application, const char *summary, const char *body,
                                               GVariant *actions, int timeout) {
  return g_variant_new_parsed("('Ferry', uint32 0, %s, %s, %s, %@as, {'desktop-entry': <%s>}, %i)", application,
                              summary, body, actions, application, timeout);
}

// Hands GTK an activation token in the way that a second launch of the program does, which is the one way that
// works for both Wayland and X11 in every version.
static inline void ferry_use_activation_token(const char *token) {
  GApplication *application = g_application_get_default();
  GVariant *data = g_variant_ref_sink(
      g_variant_new_parsed("{'activation-token': <%s>, 'desktop-startup-id': <%s>}", token, token));
  G_APPLICATION_GET_CLASS(application)->before_emit(application, data);
  g_variant_unref(data);
}

// ferry_detach makes a launcher start its child in a new process session. The setup function is written in C
// because no Swift code may run between fork and exec.
static inline void ferry_leave_session(gpointer unused) { setsid(); }
static inline void ferry_detach(GSubprocessLauncher *launcher) {
  g_subprocess_launcher_set_child_setup(launcher, ferry_leave_session, NULL, NULL);
}

// libdispatch exports these functions so that another main loop can run the main queue. Foundation's RunLoop
// uses them in the same way as Ferry's GLib loop.
extern int _dispatch_get_main_queue_handle_4CF(void);
extern void _dispatch_main_queue_callback_4CF(void *message);
