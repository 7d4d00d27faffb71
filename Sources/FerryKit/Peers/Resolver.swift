import FerryHome
import Nearby
import NearbyPlatform

/// Finds the device that a PEER operand stands for, among the known devices, by discovery or by dialling a
/// host. Every command that takes a PEER operand uses it.
///
/// A trusted device's name always resolves to its trusted key. The caller must still check whether it may
/// send to the result.
package struct Resolver: Sendable {
  /// Connects to `HOST[:PORT]`, and returns the device whose key was proved there.
  package typealias Identify = @Sendable (_ host: String, any Transport) async throws -> Device

  private let store: Store
  private let directory: PeerDirectory
  private let identify: Identify

  package init(store: Store, directory: PeerDirectory, identify: Identify? = nil) {
    self.store = store
    self.directory = directory
    self.identify =
      identify ?? { host, transport in
        let connection: any DeviceConnection = try await transport.connect(
          to: [host], expecting: nil, for: .probe)
        connection.close()
        return connection.device
      }
  }

  /// Returns the destination that `query` stands for, and throws if no device is found within `timeout`.
  ///
  /// A nil `timeout` means that no user is waiting, as for the outbox. The search then has no time limit,
  /// visitors are refused, and a stranger that is found by name is not pinned.
  package func resolve(_ query: PeerQuery, timeout: Duration?) async throws -> Destination {
    switch query.form {
    case .pinned(let id, _) where !id.abilities.givesReceipts && timeout == nil:
      throw FerryError.visitorsGiveNoReceipt
    case .prefixed(.anonymous, _) where timeout == nil: throw FerryError.visitorsGiveNoReceipt
    case .pinned(let id, let address):
      let device: Device = store.device(id, calling: id.short)
      try await confirm(visitor: device, isNamedByCode: true)
      return Destination(device: device, address: address, isPinned: true)
    case .picked(let sighting):
      try await confirm(visitor: sighting.device)
      return Destination(picked: sighting.device, in: store)
    case .word(let word):
      return try await find(word, kind: nil, timeout: timeout)
    case .prefixed(.anonymous, let word):
      var found: Destination = try await find(word, kind: .anonymous, timeout: timeout)
      found.isPinned = try await confirm(visitor: found.device)
      return found
    case .prefixed(let kind, let word):
      var found: Destination = try await find(word, kind: kind, timeout: timeout)
      found.isPinned = timeout != nil && found.device.standing == .stranger
      return found
    }
  }

  /// Asks the user to confirm a visitor's code. Returns false if `device` is not a visitor or this command
  /// cannot ask, and throws if the user answers no.
  @discardableResult
  private func confirm(visitor device: Device, isNamedByCode: Bool = false) async throws -> Bool {
    guard device.id.isVisitor, let page = try? directory.transport(for: .anonymous) as? any VisitorConfirmer
    else { return false }
    return try await page.confirm(device, isNamedByCode: isNamedByCode)
  }

  /// Finds the device of `kind` whose name, ID prefix or host is `word`. If `kind` is nil, it accepts a known
  /// device of any kind or a nearby Ferry.
  private func find(_ word: String, kind: DeviceID.Kind?, timeout: Duration?) async throws -> Destination {
    if let known = try known(word, kind: kind) { return known }
    let transport: any Transport = try directory.transport(for: kind ?? .native)
    try await transport.prepare()
    let isAddress: Bool = PeerQuery.isNumericHost(word)
    // A bare name never resolves to a visitor. Visitors are listed only so that the error can suggest the
    // right operand.
    if timeout != nil, !isAddress, (try? directory.transport(for: .anonymous)) != nil {
      directory.browse(.anonymous)
    }
    let lastError = Watched<NearbyError?>(nil)
    let found: Destination? = try await within(timeout) {
      try await race(
        { try await dial(word, by: transport, isUrgent: isAddress && timeout != nil, noting: lastError) },
        {
          if isAddress { try await untilCancelled() }
          return try await discover(word, kind: kind)
        })
    }
    if let found { return found }
    let name: String = printable(word)
    if isAddress { throw FerryError(unreachable: name, operand: name, cause: lastError.value) }
    if kind == .anonymous { throw FerryError.visitorIsAway }
    if let visitor = directory.strangers(of: .anonymous).first(where: { $0.isNamed(word) }) {
      throw FerryError(
        .unreachable, "no device called \"\(name)\" was found. For the browser, write \(visitor.id).")
    }
    let candidates: [Device] = store.trusted + directory.strangers(of: transport.kind)
    throw FerryError(
      .unreachable,
      "no device called \"\(name)\" was found.\(candidates.suggestion(for: word)) "
        + "`ferry peers` lists the nearby ones.")
  }

  private func known(_ word: String, kind: DeviceID.Kind?) throws -> Destination? {
    try store.devices.destination(called: word, kind: kind)
  }

  /// Waits until discovery finds a device that matches `word`. Throws if several match. A blocked device
  /// counts only if no other device matches.
  private func discover(_ word: String, kind: DeviceID.Kind?) async throws -> Destination {
    let matches: @Sendable () -> [Device] = {
      directory.strangers(of: kind ?? .native).filter { $0.isNamed(word) || $0.id.starts(with: word) }
    }
    directory.browse(kind ?? .native)
    while true {
      try await directory.wait { !matches().isEmpty || (try? known(word, kind: kind)) != nil }
      if let known = try known(word, kind: kind) { return known }
      try await Task.sleep(for: KitLimits.namesakeWait)
      let all: [Device] = matches()
      let unblocked: [Device] = all.filter { store.device($0.id, calling: "").standing != .blocked }
      guard let match = try (unblocked.isEmpty ? all : unblocked).one(matching: word) else { continue }
      return Destination(device: store.device(match.id, calling: match.name))
    }
  }

  /// Dials `host` until a device answers, storing each failure in `lastError`. If `host` is not a valid
  /// address, the call waits until it is cancelled.
  private func dial(
    _ host: String, by transport: any Transport, isUrgent: Bool, noting lastError: Watched<NearbyError?>
  )
    async throws -> Destination
  {
    guard (try? Address(ferry: host)) != nil else { try await untilCancelled() }
    // The caller enforces the timeout. An almost endless patience only selects the shorter waits between
    // retries.
    let policy = RetryPolicy(patience: isUrgent ? .seconds(Int32.max) : nil, at: .now)
    let device: Device = try await retrying(under: policy) { _ in
      try await identify(host, transport)
    } rest: { error, wait in
      lastError.set(error as? NearbyError)
      try await Task.sleep(for: wait)
    }
    return Destination(device: store.device(device.id, calling: device.name), address: host)
  }
}

extension [Device] {
  /// Resolves `query` against these known devices without using the network. Returns nil if that is not
  /// enough.
  func destination(for query: PeerQuery) throws -> Destination? {
    switch query.form {
    case .pinned(let id, let address) where !id.isVisitor:
      Destination(
        device: first { $0.id == id } ?? Device(id: id, name: id.short), address: address, isPinned: true)
    case .word(let word): try destination(called: word, kind: nil)
    case .prefixed(let kind, let word): try destination(called: word, kind: kind)
    default: nil
    }
  }

  /// Returns the known device that `word` names, or nil. A trusted name always means the trusted key, even if
  /// another device advertises that name. `NAME@HOST` also gives the address to dial.
  fileprivate func destination(called word: String, kind: DeviceID.Kind?) throws -> Destination? {
    let devices: [Device] = filter { kind == nil || $0.id.kind == kind }
    let trusted: [Device] = devices.filter(\.isTrusted)
    if let device = try trusted.one(matching: word) { return Destination(device: device) }
    if let at = word.lastIndex(of: "@"), let device = try trusted.one(matching: String(word[..<at])) {
      return Destination(device: device, address: try device.id.kind.address(String(word[at...].dropFirst())))
    }
    // A blocked device is matched only by ID. It chose its own name, which must stay available to other
    // devices.
    return try devices.filter { $0.id.starts(with: word) }.one(matching: word).map { Destination(device: $0) }
  }
}

extension DeviceID.Kind {
  /// Validates `HOST[:PORT]`, and returns the text to store for a device of this kind. Only a Ferry's address
  /// gets a default port here; other transports add their own.
  func address(_ text: String) throws(FerryError) -> String {
    do {
      let address = try Address(ferry: text)
      return self == .native ? address.description : text
    } catch {
      throw FerryError(.usage, error.message)
    }
  }
}
