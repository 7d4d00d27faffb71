import NearbyPlatform

/// The rules for the name of a trusted device or a group, which is also a folder, `Outbox/@NAME`, and a PEER operand.
package enum DeviceName {
  package static func check(_ name: String, of owner: String = "device") throws(FerryError) {
    guard let flaw = flaw(in: name) else { return }
    throw FerryError(.usage, "\"\(printable(name))\" cannot be a \(owner)'s name: \(flaw).")
  }

  /// A valid name close to `claimed` that none of `devices` has.
  static func free(near claimed: String, among devices: [Device]) -> String {
    let suffixRoom: Int = 12
    var stem = String(claimed.map { "/\\\"@:".contains($0) ? "-" : $0 })
    while stem.utf8.count > HomeLimits.nameBytes - suffixRoom { stem.unicodeScalars.removeLast() }
    stem = stem.split(whereSeparator: \.isWhitespace).joined(separator: " ")
    // A device must not be able to name itself so that `--to` takes an address or a short ID for it.
    let misleads: Bool = PeerQuery.isNumericHost(stem) || devices.contains { $0.id.starts(with: stem) }
    if misleads || flaw(in: stem) != nil { stem = stem.isEmpty ? "device" : "device-\(stem)" }
    if flaw(in: stem) != nil { stem = "device" }
    var name: String = stem
    var number: Int = 1
    while devices.contains(where: { $0.isNamed(name) }) || devices.group(named: name) != nil {
      number += 1
      name = "\(stem)-\(number)"
    }
    return name
  }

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
  /// The device that `text` names, if any. A name counts before the start of an ID.
  package func one(matching text: String) throws(FerryError) -> Device? {
    var matches: [Device] = filter { $0.isNamed(text) }
    if matches.isEmpty { matches = filter { $0.id.starts(with: text) } }
    guard matches.count > 1 else { return matches.first }
    let candidates: String = matches.map { "\($0.label) is \($0.id)" }.sorted().joined(separator: "; ")
    throw FerryError(
      .usage,
      "\"\(printable(text))\" could mean \(matches.count) devices: \(candidates). Give the ID instead.")
  }

  /// A sentence with a leading space, or nothing.
  package func suggestion(for text: String) -> String {
    closestMatch(to: text, among: map(\.name) + groups.map(\.name)).map { " Did you mean \"\($0)\"?" } ?? ""
  }
}

extension String {
  /// A name for a command that the user may paste. A device may have chosen one that means something to a shell.
  package var asShellWord: String {
    guard !allSatisfy({ $0.isLetter || $0.isNumber || "-_.".contains($0) }) else { return self }
    return "'" + unicodeScalars.map { $0 == "'" ? "'\\''" : String($0) }.joined() + "'"
  }
}
