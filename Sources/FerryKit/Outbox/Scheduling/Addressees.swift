import FerryHome
import NearbyPlatform

/// Says which devices an item is for. Nobody watches an outbox, so those are only trusted devices and keys given in full.
struct Addressees: Sendable {
  /// What `--to` led to.
  enum Chosen: Sendable {
    case nothing
    case unresolved(String)
    case destination(Destination)
    case group(String)
  }

  struct Nobody: Error {
    let advice: String
  }

  var known: [Device] = []
  var chosen: Chosen = .nothing

  /// `to` is resolved as far as the known devices allow.
  init(known: [Device], to query: PeerQuery?) {
    self.known = known
    guard let query else { return }
    if let group = known.group(named: query.description) {
      chosen = .group(group.name)
    } else {
      chosen =
        (try? known.destination(for: query)).map(Chosen.destination) ?? .unresolved("looking for \(query)")
    }
  }

  static func advice(onUntrusted device: Device) -> String {
    "\(device.label) is not trusted. "
      + (device.id.abilities.pairs ? "Run `ferry pair`." : "Confirm it with `ferry trust`.")
  }

  /// All that decides where items go.
  var standings: [String] {
    let list: [String] = known.map { "\($0.id) \($0.standing) \($0.name) \($0.groups)" }
    switch chosen {
    case .destination(let destination): return list + ["\(destination.device.id)"]
    case .group(let name): return list + [name]
    case .nothing, .unresolved: return list
    }
  }

  /// The devices for an item that has none yet.
  func devices(for path: OutboxPath) -> Result<[DeviceID], Nobody> {
    func nobody(_ advice: String) -> Result<[DeviceID], Nobody> { .failure(Nobody(advice: advice)) }
    let folder: [UInt8]? = folder(for: path)
    if folder == nil, case .destination(let destination) = chosen {
      let device: Device = current(destination.device)
      return allows(device.id, for: path) ? .success([device.id]) : nobody(Self.advice(onUntrusted: device))
    }
    if folder == nil, case .unresolved(let reason) = chosen { return nobody(reason) }
    let trusted: [Device] = known.filter(\.isTrusted)
    guard let first = trusted.first else { return nobody("no device is trusted yet. Run `ferry pair`.") }
    var named: String? = folder.map { printable($0.dropFirst()) }
    if named == nil, case .group(let group) = chosen { named = group }
    guard let name = named else {
      if trusted.count == 1 { return .success([first.id]) }
      return nobody(
        "several devices are trusted. Move it into a folder such as @\(first.name) or @all, or start with --to."
      )
    }
    let devices: [Device] = trusted.group(named: name)?.members ?? trusted.filter { $0.isNamed(name) }
    guard devices.isEmpty else { return .success(devices.map(\.id)) }
    return nobody(
      "no trusted device is called \"\(name)\".\(trusted.suggestion(for: name)) `ferry peers` lists them.")
  }

  func allows(_ id: DeviceID, for path: OutboxPath) -> Bool {
    if let device = known.first(where: { $0.id == id }), device.standing != .stranger {
      return device.isTrusted
    }
    if let order = path.queued { return order.isPinned }
    guard path.folder == nil, case .destination(let destination) = chosen else { return false }
    return destination.isPinned && destination.device.id == id
  }

  /// Whether the user has said by name whom the item is for, with its folder or with `--to`.
  func namesDevice(of path: OutboxPath) -> Bool {
    if let folder = path.folder { return printable(folder.dropFirst()).lowercased() != "all" }
    if case .nothing = chosen { return false }
    return true
  }

  func isLookingForDevice(of path: OutboxPath) -> Bool {
    if case .unresolved = chosen { path.folder == nil } else { false }
  }

  /// A loose item with the name of a device's folder was meant to go into that folder.
  private func folder(for path: OutboxPath) -> [UInt8]? {
    path.folder ?? (known.areNamed(by: path.name) ? path.name : nil)
  }

  /// The device that has taken the place of a key which is no longer trusted.
  func successor(of id: DeviceID) -> Device? {
    known.first { $0.formerKeys.contains(id) }.flatMap { heir in
      known.contains { $0.id == id && $0.isTrusted } ? nil : heir
    }
  }

  /// The device under its present key, name and standing.
  func current(_ device: Device) -> Device {
    successor(of: device.id) ?? known.first { $0.id == device.id } ?? Device(id: device.id, name: device.name)
  }
}
