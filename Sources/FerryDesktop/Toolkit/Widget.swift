import CFerryAdwaita

/// An `Object` that is a GTK widget. The alias only documents intent, and the compiler does not check it.
typealias Widget = Object

extension Widget {
  func show(if isVisible: Bool) { set("visible", isVisible) }

  /// Sets the text of a label widget, or hides the label if `text` is nil.
  func show(text: String?) {
    set("label", text ?? "")
    show(if: text != nil)
  }

  /// Adds the CSS class `name` if `isOn` is true, and otherwise removes it.
  func style(_ name: String, if isOn: Bool) {
    if isOn {
      gtk_widget_add_css_class(pointer(), name)
    } else {
      gtk_widget_remove_css_class(pointer(), name)
    }
  }

  /// Sets the name that a screen reader announces for the widget.
  func setAccessibleLabel(_ label: String) { ferry_set_accessible_label(raw, label) }

  /// Attaches an event controller to the widget, which takes ownership of it. Returns another reference to
  /// the controller.
  func add(controller: OpaquePointer) -> Object {
    defer { gtk_widget_add_controller(pointer(), controller) }
    return Object(retaining: controller)
  }

  /// Adds an action that runs `perform`. This object must be an application or an action group.
  func addAction(_ name: String, _ perform: @escaping @MainActor () -> Void) {
    let action = Object(taking: g_simple_action_new(name, nil))
    action.on("activate", perform)
    g_action_map_add_action(pointer(), action.pointer())
  }
}
