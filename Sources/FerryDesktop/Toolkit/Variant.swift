import CFerryAdwaita

/// Builds and reads the `GVariant` values of D-Bus calls. A value built here has a floating reference, which
/// the call that receives it takes over. Reading a tuple returns nil if the member is missing or has another
/// type.
enum Variant {
  static func tuple(_ members: OpaquePointer?...) -> OpaquePointer {
    g_variant_new_tuple(members, gsize(members.count))
  }

  /// Returns an array of strings. `texts` must not be empty, because GLib infers the type from the elements.
  static func list(_ texts: [String]) -> OpaquePointer {
    g_variant_new_array(nil, texts.map { g_variant_new_string($0) }, gsize(texts.count))
  }

  static func number(in tuple: OpaquePointer, at index: gsize) -> UInt32? {
    member(of: tuple, at: index, type: "u") { g_variant_get_uint32($0) }
  }

  static func text(in tuple: OpaquePointer, at index: gsize) -> String? {
    member(of: tuple, at: index, type: "s") { String(cString: g_variant_get_string($0, nil)) }
  }

  private static func member<Value>(
    of tuple: OpaquePointer, at index: gsize, type: String, _ read: (OpaquePointer) -> Value
  ) -> Value? {
    guard index < g_variant_n_children(tuple), let member = g_variant_get_child_value(tuple, index) else {
      return nil
    }
    defer { g_variant_unref(member) }
    return String(cString: g_variant_get_type_string(member)) == type ? read(member) : nil
  }
}
