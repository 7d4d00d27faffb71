import CFerryAdwaita

/// One reference to a GObject. Texts that are set through it are plain unless the property itself is markup.
@MainActor final class Object {
  /// Immutable, and used only on the main thread.
  nonisolated(unsafe) let raw: UnsafeMutableRawPointer

  /// For an object that somebody else owns, or a new widget.
  init(retaining pointer: UnsafeMutableRawPointer) { raw = g_object_ref_sink(pointer) }
  init(retaining pointer: OpaquePointer) { raw = g_object_ref_sink(UnsafeMutableRawPointer(pointer)) }
  /// For a reference that a call has handed to us.
  init(taking pointer: UnsafeMutableRawPointer) { raw = pointer }
  init(taking pointer: OpaquePointer) { raw = UnsafeMutableRawPointer(pointer) }

  deinit { g_object_unref(raw) }

  /// As whichever C type the call takes.
  func pointer() -> OpaquePointer { OpaquePointer(raw) }
  func pointer<Instance>() -> UnsafeMutablePointer<Instance> { raw.assumingMemoryBound(to: Instance.self) }

  // MARK: Properties

  func set(_ property: String, _ value: String) { ferry_set_text(raw, property, value) }
  func set(_ property: String, _ value: Bool) { ferry_set_flag(raw, property, value) }
  func set(_ property: String, _ value: Double) { ferry_set_number(raw, property, value) }
  func set(_ property: String, _ value: Object?) { ferry_set_object(raw, property, value?.raw) }
  func text(_ property: String) -> String { String(taking: ferry_copy_text(raw, property)) ?? "" }
  func flag(_ property: String) -> Bool { ferry_get_flag(raw, property) }

  // MARK: Signals

  /// The object keeps `handler`, which therefore must not keep the object's owner unless both last for ever.
  func on(_ signal: String, _ handler: @escaping @MainActor () -> Void) {
    answer(signal) { _ in
      handler()
      return false
    }
  }

  /// `handler` gets the arguments after the object itself. Its result counts if the signal has one, a boolean.
  func answer(_ signal: String, _ handler: @escaping @MainActor (SignalArguments) -> Bool) {
    g_signal_connect_closure(raw, signal, newClosure(handler), 0)
  }
}

struct SignalArguments {
  fileprivate let values: UnsafePointer<GValue>

  subscript(index: Int) -> UnsafePointer<GValue> { values + index + 1 }
}

private final class SignalHandler {
  let call: (SignalArguments) -> Bool

  init(_ call: @escaping (SignalArguments) -> Bool) { self.call = call }
}

private func newClosure(_ handler: @escaping @MainActor (SignalArguments) -> Bool) -> UnsafeMutablePointer<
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
    let isHandled: Bool = Unmanaged<SignalHandler>.fromOpaque(data).takeUnretainedValue().call(
      SignalArguments(values: values))
    if let result { g_value_set_boolean(result, isHandled ? 1 : 0) }
  }
  return closure
}
