import Glibc
import NearbyPlatform

/// A private connection to the system's D-Bus, through which Ferry talks to logind, NetworkManager and BlueZ.
///
/// A bus exists only during `Bus.run`, and any task may use it. These services undo what a client asked for
/// once its connection closes, so nothing that is tied to a bus outlives the call or a killed process.
package final class Bus: Sendable {
  /// Answers a call of a method, given by its name, on an exported object. Nil means that the method is
  /// unknown. It runs under the bus's lock, so it must not use the bus.
  package typealias Responder = @Sendable (_ member: String) -> [BusValue]?

  /// Invariant behind `@unchecked Sendable`: `handle` is used only under the lock of `connection`.
  private struct Connection: @unchecked Sendable {
    /// The sd-bus connection, or nil once it is closed.
    var handle: SDBus.Handle?
    var objects: [String: Responder] = [:]
  }

  private struct Inbox {
    /// The replies of the calls that wait, by each call's number. A value of nil has not arrived yet.
    var replies: [UInt64: Result<[BusValue], BusError>?] = [:]
    var signalCount: Int = 0
    var isClosed: Bool = false
  }

  /// D-Bus's customary time limit for a call.
  private static let callTime: Duration = .seconds(25)

  private let library: SDBus
  private let connection: Locked<Connection>
  private let inbox = Watched(Inbox())
  /// A counter that rises with each call, after which sd-bus may have bytes left to write.
  private let sends = Watched(0)

  /// Connects to the system bus, runs `body` and disconnects. On a machine without a bus, it throws before it
  /// has loaded anything.
  package static func run<Result>(_ body: (Bus) async throws -> Result) async throws -> Result {
    let bus: Bus = try await onBlockingThreads { try Bus() }
    defer { bus.close() }
    return try await alongside(bus.exchangeMessages) { try await body(bus) }
  }

  private init() throws {
    let absence = BusError(standard: "NoServer", "there is no system bus")
    guard getenv("DBUS_SYSTEM_BUS_ADDRESS") != nil || access("/run/dbus/system_bus_socket", F_OK) == 0 else {
      throw absence
    }
    library = try SDBus.shared.get()
    var handle: SDBus.Handle?
    guard library.openSystem(&handle) >= 0 else { throw absence }
    connection = Locked(Connection(handle: handle))
  }

  /// Returns a proxy for one interface of the object at `path` in `service`.
  package func object(_ path: String, of service: String, as interface: String) -> BusObject {
    BusObject(bus: self, service: service, path: path, interface: interface)
  }

  /// Lets services call the object at `path`.
  package func export(_ path: String, answering respond: @escaping Responder) {
    connection.withLock { $0.objects[path] = respond }
  }

  /// Calls `read` at once and after each D-Bus signal from the bus name `service`, and returns its first
  /// result that is not nil. `read` is also called when the service starts or ends. Signals that arrive
  /// together cause one call.
  package func watch<Value>(_ service: String, until read: () async throws -> Value?) async throws -> Value {
    let name: String = "org.freedesktop.DBus"
    let daemon: BusObject = object("/org/freedesktop/DBus", of: name, as: name)
    let rules: [BusValue] = [
      .string("type='signal',sender='\(service)'"),
      .string("type='signal',member='NameOwnerChanged',arg0='\(service)'"),
    ]
    for rule in rules { try await daemon.call("AddMatch", rule) }
    defer { for rule in rules { _ = try? send("RemoveMatch", to: daemon, [rule], wantsReply: false) } }
    while true {
      let seen: Int = inbox.value.signalCount
      if let value = try await read() { return value }
      try await inbox.wait { $0.signalCount != seen || $0.isClosed }
      if inbox.value.isClosed { throw BusError.disconnected }
    }
  }

  func call(_ member: String, on object: BusObject, _ arguments: [BusValue]) async throws -> [BusValue] {
    let cookie: UInt64 = try send(member, to: object, arguments, wantsReply: true)
    defer { inbox.update { _ = $0.replies.removeValue(forKey: cookie) } }
    let reply: Result<[BusValue], BusError>? = try await within(Self.callTime) { [inbox] in
      try await inbox.first { ($0.replies[cookie] ?? nil) ?? ($0.isClosed ? .failure(.disconnected) : nil) }
    }
    guard let reply else { throw BusError(standard: "NoReply", "\(object.service) does not answer") }
    return try reply.get()
  }

  /// Queues a call, and returns the number by which its reply is known.
  private func send(_ member: String, to object: BusObject, _ arguments: [BusValue], wantsReply: Bool) throws
    -> UInt64
  {
    defer { sends.update { $0 += 1 } }
    return try connection.withLock { connection in
      guard let handle = connection.handle else { throw BusError.disconnected }
      let message = try BusMessage(library) {
        library.newCall(handle, $0, object.service, object.path, object.interface, member)
      }
      // A daemon that the user has stopped must stay stopped.
      try SDBus.check(library.setAutoStart(message.handle, 0))
      try message.append(arguments)
      var cookie: UInt64 = 0
      try SDBus.check(library.send(handle, message.handle, &cookie))
      if wantsReply { inbox.update { _ = $0.replies.updateValue(nil, forKey: cookie) } }
      return cookie
    }
  }

  /// Reads and writes messages until the task is cancelled or the bus goes away.
  @Sendable private func exchangeMessages() async throws {
    defer { close() }
    // sd-bus closes its own descriptor when the connection fails, so the waits use a copy.
    let socket: Descriptor = try connection.withLock { connection in
      let number: Int32 = connection.handle.map(library.descriptor) ?? -1
      return Descriptor(owning: try systemCall("use the system bus") { fcntl(number, F_DUPFD_CLOEXEC, 3) })
    }
    while true {
      try Task.checkCancellation()
      let seen: Int = sends.value
      let hasOutput: Bool = try connection.withLock(process)
      try await race(
        { try await socket.wait(until: hasOutput ? [.readable, .writable] : .readable) },
        { try await self.sends.wait { $0 != seen } })
    }
  }

  /// Handles every message that has arrived. Returns whether bytes are left to write.
  private func process(_ connection: inout Connection) throws -> Bool {
    guard let handle = connection.handle else { throw BusError.disconnected }
    while true {
      var received: SDBus.Handle?
      guard try SDBus.check(library.process(handle, &received)) > 0 else {
        return try SDBus.check(library.events(handle)) & POLLOUT != 0
      }
      guard let message = received.map({ BusMessage(owning: $0, library) }) else { continue }
      if message.isCall {
        // Answering fails if the caller wants no reply.
        try? answer(message, with: connection.objects[message.path]?(message.member), on: handle)
      } else if let cookie = message.replyCookie {
        let reply = Result { () throws(BusError) in try message.result() }
        inbox.update { if $0.replies[cookie] != nil { $0.replies[cookie] = reply } }
      } else {
        inbox.update { $0.signalCount += 1 }
      }
    }
  }

  private func answer(_ call: BusMessage, with values: [BusValue]?, on handle: SDBus.Handle) throws {
    let reply = try BusMessage(library) { created in
      guard values == nil else { return library.newReturn(call.handle, created) }
      return "org.freedesktop.DBus.Error.UnknownMethod".withCString {
        library.newError(call.handle, created, [$0, nil, nil])
      }
    }
    try reply.append(values ?? [])
    try SDBus.check(library.send(handle, reply.handle, nil))
  }

  private func close() {
    connection.withLock { connection in
      if let handle = connection.handle.take() { _ = library.closeAndRelease(handle) }
      connection.objects = [:]
    }
    inbox.update { $0.isClosed = true }
  }
}
