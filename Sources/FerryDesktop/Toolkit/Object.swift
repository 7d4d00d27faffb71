import CFerryAdwaita

/// One strong reference to a GObject, with access to its properties and signals. All views use it in place of
/// raw pointers, and only on the main thread. A string that is set through it is shown as plain text, unless
/// the property itself takes markup.
@MainActor final class Object {
  /// The object's address. It is `nonisolated` so that `deinit` can release it, which is safe because the
  /// address never changes.
  nonisolated(unsafe) let raw: UnsafeMutableRawPointer

  /// Adds a reference to an object that has another owner, or takes the floating reference of a new widget.
  init(retaining pointer: UnsafeMutableRawPointer) { raw = g_object_ref_sink(pointer) }
  init(retaining pointer: OpaquePointer) { raw = g_object_ref_sink(UnsafeMutableRawPointer(pointer)) }
  /// Takes over a reference that a GLib call has transferred to its caller.
  init(taking pointer: UnsafeMutableRawPointer) { raw = pointer }
  init(taking pointer: OpaquePointer) { raw = UnsafeMutableRawPointer(pointer) }

  deinit { g_object_unref(raw) }

  /// Returns the object's address as the pointer type that a C function expects. The type is not checked.
  func pointer() -> OpaquePointer { OpaquePointer(raw) }
  func pointer<Instance>() -> UnsafeMutablePointer<Instance> { raw.assumingMemoryBound(to: Instance.self) }

  /// The name of the object's class, such as "GtkButton".
  var typeName: String { String(cString: g_type_name_from_instance(pointer())) }

  // MARK: Properties

  func set(_ property: String, _ value: String) { ferry_set_text(raw, property, value) }
  func set(_ property: String, _ value: Bool) { ferry_set_flag(raw, property, value) }
  func set(_ property: String, _ value: Double) { ferry_set_number(raw, property, value) }
  func set(_ property: String, _ value: Object?) { ferry_set_object(raw, property, value?.raw) }
  func text(_ property: String) -> String { String(taking: ferry_copy_text(raw, property)) ?? "" }
  func flag(_ property: String) -> Bool { ferry_get_flag(raw, property) }

  // MARK: Signals

  /// Calls `handler` each time the object emits `signal`. The object retains `handler`, so a handler that
  /// captures the object's owner strongly keeps both alive for ever.
  func on(_ signal: String, _ handler: @escaping @MainActor () -> Void) {
    handle(signal) { _ in
      handler()
      return false
    }
  }

  /// Calls `handler` with the signal's arguments each time the object emits `signal`. If the signal returns a
  /// value, that must be a Boolean, and the handler's result is used for it.
  func handle(_ signal: String, _ handler: @escaping @MainActor (SignalArguments) -> Bool) {
    connect(signal) { arguments in
      let isHandled: Bool = handler(arguments)
      if let result = arguments.result { g_value_set_boolean(result, isHandled ? 1 : 0) }
    }
  }

  /// Answers each emission of `signal`, which must return a set of flags, with `flags`.
  func answer(_ signal: String, with flags: guint) { connect(signal) { g_value_set_flags($0.result, flags) } }

  private func connect(_ signal: String, _ handler: @escaping @MainActor (SignalArguments) -> Void) {
    g_signal_connect_closure(raw, signal, newClosure(handler), 0)
  }
}

/// The arguments of a GObject signal, which are valid only while its handler runs. Index 0 is the first
/// argument after the emitting object.
struct SignalArguments {
  fileprivate let values: UnsafePointer<GValue>
  /// Where the handler's answer goes, or nil if the signal returns nothing.
  fileprivate let result: UnsafeMutablePointer<GValue>?

  subscript(index: Int) -> UnsafePointer<GValue> { values + index + 1 }
}

/// A box for a Swift closure, so that a `GClosure` can hold it as a pointer.
private final class SignalHandler {
  let call: (SignalArguments) -> Void

  init(_ call: @escaping (SignalArguments) -> Void) { self.call = call }
}

/// Returns a `GClosure` that calls `handler`, and releases it when GLib finalises the closure.
private func newClosure(_ handler: @escaping @MainActor (SignalArguments) -> Void) -> UnsafeMutablePointer<
  GClosure
> {
  let box = SignalHandler { arguments in
    // GTK emits signals on the main thread only.
    nonisolated(unsafe) let arguments: SignalArguments = arguments
    return MainActor.assumeIsolated { handler(arguments) }
  }
  let data: UnsafeMutableRawPointer = Unmanaged.passRetained(box).toOpaque()
  let closure: UnsafeMutablePointer<GClosure> = g_closure_new_simple(guint(MemoryLayout<GClosure>.size), data)
  g_closure_add_finalize_notifier(closure, data) { data, _ in
    if let data { Unmanaged<SignalHandler>.fromOpaque(data).release() }
  }
  g_closure_set_marshal(closure) { closure, result, _, values, _, _ in
    guard let data = closure?.pointee.data, let values else { return }
    Unmanaged<SignalHandler>.fromOpaque(data).takeUnretainedValue().call(
      SignalArguments(values: values, result: result))
  }
  return closure
}
