import FerryHome
import Nearby
import NearbyPlatform

/// Finds the key that a PEER operand stands for. Whether that key may be sent to is for the caller to judge.
package struct Resolver: Sendable {
  /// Asks who is at `HOST[:PORT]`, and returns the key that was proved there.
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

  /// Without `timeout` nobody is waiting, so it looks for ever, and nobody vouches for whichever device answers.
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

  /// False if `device` is no visitor, or this command cannot ask.
  @discardableResult
  private func confirm(visitor device: Device, isNamedByCode: Bool = false) async throws -> Bool {
    guard device.id.isVisitor, let page = try? directory.transport(for: .anonymous) as? any VisitorConfirmer
    else { return false }
    return try await page.confirm(device, isNamedByCode: isNamedByCode)
  }

  /// Without `kind`, a known device of any kind will do, or else a Ferry nearby.
  private func find(_ word: String, kind: DeviceID.Kind?, timeout: Duration?) async throws -> Destination {
    if let known = try known(word, kind: kind) { return known }
    let transport: any Transport = try directory.transport(for: kind ?? .native)
    try await transport.prepare()
    let isAddress: Bool = PeerQuery.isNumericHost(word)
    // A visitor is never meant by its name alone, but the user may have hoped so.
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

  private func dial(
    _ host: String, by transport: any Transport, isUrgent: Bool, noting last: Watched<NearbyError?>
  )
    async throws -> Destination
  {
    guard (try? Address(ferry: host)) != nil else { try await untilCancelled() }
    // The caller keeps the time; patience here only makes the pauses short.
    let policy = RetryPolicy(patience: isUrgent ? .seconds(Int32.max) : nil, at: .now)
    let device: Device = try await retrying(under: policy) { _ in
      try await identify(host, transport)
    } rest: { error, pause in
      last.set(error as? NearbyError)
      try await Task.sleep(for: pause)
    }
    return Destination(device: store.device(device.id, calling: device.name), address: host)
  }
}

extension [Device] {
  /// What `query` means without a look at the network, if that can be told.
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

  /// A known name always means the known key, whoever else claims it. `NAME@HOST` adds where to dial.
  fileprivate func destination(called word: String, kind: DeviceID.Kind?) throws -> Destination? {
    let devices: [Device] = filter { $0.id.kind == kind ?? $0.id.kind }
    let trusted: [Device] = devices.filter(\.isTrusted)
    if let device = try trusted.one(matching: word) { return Destination(device: device) }
    if let at = word.lastIndex(of: "@"), let device = try trusted.one(matching: String(word[..<at])) {
      return Destination(device: device, address: try device.id.kind.address(String(word[at...].dropFirst())))
    }
    // A blocked device chose its own name, and must not keep it from others.
    return try devices.filter { $0.id.starts(with: word) }.one(matching: word).map { Destination(device: $0) }
  }
}

extension DeviceID.Kind {
  /// Checks `HOST[:PORT]`. Another protocol's default port is left for its transport to add.
  func address(_ text: String) throws(FerryError) -> String {
    do {
      let address = try Address(ferry: text)
      return self == .native ? address.description : text
    } catch {
      throw FerryError(.usage, error.message)
    }
  }
}
