import CFerryAdwaita
import FerryHome

/// A D-Bus client for one service on the session bus. `Notifications` and `FileOpener` use it. The service's
/// interface must equal its bus name, and its object path must be that name with slashes for dots.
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

  /// Calls `method` and waits for the reply. Returns the reply's first value if that is a `UInt32`, and
  /// otherwise nil.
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

  /// Calls `method` without waiting for a reply, and without starting the service if it is not running.
  func send(_ method: String, _ arguments: OpaquePointer) {
    g_dbus_proxy_call(object.pointer(), method, arguments, G_DBUS_CALL_FLAGS_NO_AUTO_START, -1, nil, nil, nil)
  }
}
