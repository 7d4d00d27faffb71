import NearbyPlatform

/// Decides the level on each network, for `Presence`. It does no I/O and reads no clock.
struct VisibilityPolicy {
  var records: VisibilityStore.Records
  /// The addresses at which trusted devices were reached.
  var rememberedAddresses: [SocketAddress] = []
  /// While the setting `hidden` is on, the serial of the last choice that was made before it.
  var hiddenAfter: Int64?
  var isAttended: Bool = false
  /// Whether `ferry pair` waits to be found.
  var isPairing: Bool = false
  /// In seconds since 1970.
  var now: Int64

  /// Internal links are listed only while there is no other network.
  func levels(on networks: [LocalNetwork]) -> [NetworkVisibility] {
    let outer: [LocalNetwork] = networks.filter { $0.kind != .internalLink }
    return (outer.isEmpty ? networks : outer).map(level(on:))
  }

  /// The keys to record as the first networks, if none are recorded yet.
  func firstNetworks(among networks: [LocalNetwork]) -> [String] {
    guard records.firstNetworks.isEmpty else { return [] }
    let shared: [LocalNetwork] = networks.filter { $0.kind == .shared && $0.isRecognised && !$0.isLinkLocal }
    return shared.contains(where: isFirst) ? shared.map(\.key) : []
  }

  /// Whether this device may be known again on `network`, whether or not it is hidden just now.
  func isFamiliar(_ network: LocalNetwork) -> Bool {
    if network.kind == .internalLink || isFirst(network) { return true }
    return network.isRecognised && (network.kind == .cable || choices(for: network).first?.level == .everyone)
  }

  private func level(on network: LocalNetwork) -> NetworkVisibility {
    func decided(_ level: Visibility, _ reason: NetworkVisibility.Reason, until: Int64? = nil)
      -> NetworkVisibility
    {
      NetworkVisibility(
        interface: network.interface.name, network: network.key, level: level, reason: reason, until: until)
    }
    if isPairing { return decided(.everyone, .pairing) }
    // A link that is not recognised may be any network, so nothing that was allowed for its looks counts yet.
    if let choice = choices(for: network).first(where: { $0.serial > hiddenAfter ?? .min }),
      network.isRecognised || choice.level != .everyone
    {
      return decided(choice.level, .chosen, until: choice.until)
    }
    if hiddenAfter != nil { return decided(.off, .hidden) }
    if network.kind == .internalLink { return decided(.everyone, .offline) }
    // For the same reason, it gets the narrowest level that was chosen anywhere.
    if !network.isRecognised, let narrowest = choices.map(\.level).min(), narrowest != .everyone {
      return decided(narrowest, .joining)
    }
    if network.kind == .cable, network.isRecognised { return decided(.everyone, .cable) }
    if isFirst(network) { return decided(.everyone, .firstNetwork) }
    if isAttended { return decided(.everyone, .attended) }
    return decided(.trusted, network.isRecognised ? .otherNetwork : .joining)
  }

  private var choices: [VisibilityStore.Choice] { records.choices.filter { $0.until ?? .max > now } }

  /// Newest first.
  private func choices(for network: LocalNetwork) -> [VisibilityStore.Choice] {
    choices.filter { $0.network == network.key }.sorted { $0.serial > $1.serial }
  }

  /// A home that was in use before it recorded a network may have moved since. If it has reached its devices
  /// at private addresses, those say where it was.
  private func isFirst(_ network: LocalNetwork) -> Bool {
    guard records.firstNetworks.isEmpty else { return records.firstNetworks.contains(network.key) }
    let hints: [SocketAddress] = rememberedAddresses.filter(\.isPrivateIPv4)
    return hints.isEmpty || hints.contains(where: network.interface.reaches)
  }
}

extension SocketAddress {
  /// RFC 1918.
  fileprivate var isPrivateIPv4: Bool {
    !isIPv6 && (ip[0] == 10 || (ip[0] == 172 && ip[1] & 0xF0 == 16) || ip.starts(with: [192, 168]))
  }
}
