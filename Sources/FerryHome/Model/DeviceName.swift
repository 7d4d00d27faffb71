import NearbyPlatform

/// The rules for naming a trusted device or a group, which `Store` applies before it saves a name. A name
/// must be usable both as the folder `Outbox/@NAME` and as a PEER operand.
package enum DeviceName {
  /// Throws if `name` is not a valid name. `owner` is the noun for the error message, "device" or "group".
  package static func check(_ name: String, of owner: String = "device") throws(FerryError) {
    guard let flaw = flaw(in: name) else { return }
    throw FerryError(.usage, "\"\(printable(name))\" cannot be a \(owner)'s name: \(flaw).")
  }

  /// Returns a valid name that resembles `claimed` and that no device or group in `devices` has.
  static func free(near claimed: String, among devices: [Device]) -> String {
    // The reserved bytes are for the prefix "device-" and a number such as "-2".
    let suffixRoom: Int = 12
    var stem = String(claimed.map { "/\\\"@:".contains($0) ? "-" : $0 })
    while stem.utf8.count > HomeLimits.nameBytes - suffixRoom { stem.unicodeScalars.removeLast() }
    stem = stem.split(whereSeparator: \.isWhitespace).joined(separator: " ")
    // A device must not take a name that makes `--to` choose it in place of an address or another device's
    // ID.
    let isMisleading: Bool = PeerQuery.isNumericHost(stem) || devices.contains { $0.id.starts(with: stem) }
    if isMisleading || flaw(in: stem) != nil { stem = stem.isEmpty ? "device" : "device-\(stem)" }
    if flaw(in: stem) != nil { stem = "device" }
    var name: String = stem
    var number: Int = 1
    while devices.contains(where: { $0.isNamed(name) }) || devices.group(named: name) != nil {
      number += 1
      name = "\(stem)-\(number)"
    }
    return name
  }

  /// Returns the reason why `name` is invalid, or nil if it is valid.
  private static func flaw(in name: String) -> String? {
    if !(1...HomeLimits.nameBytes).contains(name.utf8.count) {
      return "it must have 1 to \(HomeLimits.nameBytes) bytes"
    }
    if name.lowercased() == DeviceGroup.everyone { return "Outbox/@all means every device" }
    if name.utf8.contains(UInt8(ascii: "/")) { return "it names a folder in the outbox, so it cannot hold /" }
    if !printable(name).utf8.elementsEqual(name.utf8) { return "it holds a control character" }
    if name.first?.isWhitespace == true || name.last?.isWhitespace == true {
      return "it starts or ends with a space"
    }
    if name.hasPrefix("-") || name.hasPrefix("@") { return "it starts with \(name.prefix(1))" }
    guard case .word? = try? PeerQuery(name).form else { return "commands would read it as an ID" }
    return nil
  }
}

extension [Device] {
  /// Returns the device whose name is `text`, or else the device whose ID starts with `text`. Returns nil if
  /// no device matches, and throws if several do.
  package func one(matching text: String) throws(FerryError) -> Device? {
    var matches: [Device] = filter { $0.isNamed(text) }
    if matches.isEmpty { matches = filter { $0.id.starts(with: text) } }
    guard matches.count > 1 else { return matches.first }
    let candidates: String = matches.map { "\($0.label) is \($0.id)" }.sorted().joined(separator: "; ")
    throw FerryError(
      .usage,
      "\"\(printable(text))\" could mean \(matches.count) devices: \(candidates). Give the ID instead.")
  }

  /// Returns ` Did you mean "NAME"?` for the device or group whose name is closest to `text`, or an empty
  /// string if no name is close.
  package func suggestion(for text: String) -> String {
    closestMatch(to: text, among: map(\.name) + groups.map(\.name)).map { " Did you mean \"\($0)\"?" } ?? ""
  }
}

extension String {
  /// This text, quoted for a shell if necessary. Use it for names in commands that the user may paste,
  /// because another device can choose a name with shell syntax in it.
  package var asShellWord: String {
    guard !allSatisfy({ $0.isLetter || $0.isNumber || "-_.".contains($0) }) else { return self }
    return "'" + unicodeScalars.map { $0 == "'" ? "'\\''" : String($0) }.joined() + "'"
  }
}
