import CFerryAdwaita

typealias Widget = Object

extension Widget {
  func show(if isVisible: Bool) { set("visible", isVisible) }

  /// For a label, which is hidden without a text.
  func show(text: String?) {
    set("label", text ?? "")
    show(if: text != nil)
  }

  func style(_ name: String, if isOn: Bool) {
    if isOn {
      gtk_widget_add_css_class(pointer(), name)
    } else {
      gtk_widget_remove_css_class(pointer(), name)
    }
  }

  /// What a screen reader says.
  func name(_ label: String) { ferry_set_accessible_label(raw, label) }

  /// The widget takes the controller over.
  func add(controller: OpaquePointer) -> Object {
    defer { gtk_widget_add_controller(pointer(), controller) }
    return Object(retaining: controller)
  }

  /// For an application or an action group.
  func addAction(_ name: String, _ perform: @escaping @MainActor () -> Void) {
    let action = Object(taking: g_simple_action_new(name, nil))
    action.on("activate", perform)
    g_action_map_add_action(pointer(), action.pointer())
  }
}

/// The objects that one `.ui` file describes.
@MainActor struct Layout {
  private let builder: Object

  init(_ file: [UInt8]) {
    builder = Object(taking: gtk_builder_new_from_string(String(decoding: file, as: UTF8.self), -1))
  }

  subscript(id: String) -> Object {
    guard let object = gtk_builder_get_object(builder.pointer(), id) else {
      preconditionFailure("no \(id) in the layout")
    }
    return Object(retaining: object)
  }
}
