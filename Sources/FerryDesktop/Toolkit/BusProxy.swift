import CFerryAdwaita
import FerryHome

/// Another program on the session bus, whose name, path and interface are spelled alike.
@MainActor struct BusProxy {
  let object: Object

  init(_ name: String) throws(FerryError) {
    let path: String = "/" + name.split(separator: ".").joined(separator: "/")
    let flags = GDBusProxyFlags(
      G_DBUS_PROXY_FLAGS_DO_NOT_LOAD_PROPERTIES.rawValue
        | G_DBUS_PROXY_FLAGS_DO_NOT_AUTO_START_AT_CONSTRUCTION.rawValue)
    object = Object(
      taking: try checked {
        g_dbus_proxy_new_for_bus_sync(G_BUS_TYPE_SESSION, flags, nil, name, path, name, nil, $0)
      })
  }

  /// Returns the first value of the reply if that is a number.
  @discardableResult
  func call(_ method: String, _ arguments: OpaquePointer) async throws -> UInt32? {
    let result: Object = try await completion {
      g_dbus_proxy_call(object.pointer(), method, arguments, G_DBUS_CALL_FLAGS_NONE, -1, nil, $0, $1)
    }
    let reply: OpaquePointer = try checked {
      g_dbus_proxy_call_finish(object.pointer(), result.pointer(), $0)
    }
    defer { g_variant_unref(reply) }
    return Variant.number(in: reply, at: 0)
  }

  /// Asks for no reply.
  func tell(_ method: String, _ arguments: OpaquePointer) {
    g_dbus_proxy_call(object.pointer(), method, arguments, G_DBUS_CALL_FLAGS_NO_AUTO_START, -1, nil, nil, nil)
  }
}

/// Makes floating `GVariant`s, and reads tuples of any shape.
enum Variant {
  static func tuple(_ members: OpaquePointer?...) -> OpaquePointer {
    g_variant_new_tuple(members, gsize(members.count))
  }

  /// `texts` must not be empty.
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
