import NearbyPlatform

/// The rules that decide the visibility level on each network. `Presence` builds a policy from the current
/// state for each question. It does no I/O and reads no clock.
struct VisibilityPolicy {
  var records: VisibilityStore.Records
  /// The addresses at which trusted devices were reached.
  var rememberedAddresses: [SocketAddress] = []
  /// The serial of the last choice made before the setting `hidden` was turned on, or nil if `hidden` is off.
  /// Only later choices override `hidden`.
  var hiddenAfter: Int64?
  /// Whether a user has Ferry open in a terminal or a window.
  var isAttended: Bool = false
  /// Whether `ferry pair` is waiting to be discovered.
  var isPairing: Bool = false
  /// The current time, in seconds since 1970.
  var now: Int64

  /// Returns the level on each of `networks`. Internal links, such as loopback, are included only if there is
  /// no other network.
  func levels(on networks: [LocalNetwork]) -> [NetworkVisibility] {
    let outer: [LocalNetwork] = networks.filter { $0.kind != .internalLink }
    return (outer.isEmpty ? networks : outer).map(level(on:))
  }

  /// Returns the keys of the networks to store as those on which the home first ran. The result is empty if
  /// some are stored already, or none qualifies.
  func firstNetworks(among networks: [LocalNetwork]) -> [String] {
    guard records.firstNetworks.isEmpty else { return [] }
    let shared: [LocalNetwork] = networks.filter { $0.kind == .shared && $0.isRecognised && !$0.isLinkLocal }
    return shared.contains(where: isFirst) ? shared.map(\.key) : []
  }

  /// Returns whether it is acceptable for others on `network` to recognise this device from an earlier visit.
  /// The setting `hidden` does not affect the answer.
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
    // Until a network is recognised its key may be wrong, so a choice of `everyone` for that key does not
    // apply.
    if let choice = choices(for: network).first(where: { $0.serial > hiddenAfter ?? .min }),
      network.isRecognised || choice.level != .everyone
    {
      return decided(choice.level, .chosen, until: choice.until)
    }
    if hiddenAfter != nil { return decided(.off, .hidden) }
    if network.kind == .internalLink { return decided(.everyone, .offline) }
    // An unrecognised network could be any network, so it gets the narrowest level that was chosen anywhere.
    if !network.isRecognised, let narrowest = choices.map(\.level).min(), narrowest != .everyone {
      return decided(narrowest, .joining)
    }
    if network.kind == .cable, network.isRecognised { return decided(.everyone, .cable) }
    if isFirst(network) { return decided(.everyone, .firstNetwork) }
    if isAttended { return decided(.everyone, .attended) }
    return decided(.trusted, network.isRecognised ? .otherNetwork : .joining)
  }

  /// The stored choices that have not expired.
  private var choices: [VisibilityStore.Choice] { records.choices.filter { $0.until ?? .max > now } }

  /// Returns the unexpired choices for `network`, newest first.
  private func choices(for network: LocalNetwork) -> [VisibilityStore.Choice] {
    choices.filter { $0.network == network.key }.sorted { $0.serial > $1.serial }
  }

  /// Returns whether `network` is a network on which the home first ran.
  ///
  /// A home that has stored no first network may still have been used elsewhere. If it remembers private
  /// addresses of trusted devices, only a network that contains such an address counts.
  private func isFirst(_ network: LocalNetwork) -> Bool {
    guard records.firstNetworks.isEmpty else { return records.firstNetworks.contains(network.key) }
    let hints: [SocketAddress] = rememberedAddresses.filter(\.isPrivateIPv4)
    return hints.isEmpty || hints.contains(where: network.interface.reaches)
  }
}

extension SocketAddress {
  /// Whether the address is in one of the private IPv4 ranges of RFC 1918.
  fileprivate var isPrivateIPv4: Bool {
    !isIPv6 && (ip[0] == 10 || (ip[0] == 172 && ip[1] & 0xF0 == 16) || ip.starts(with: [192, 168]))
  }
}
