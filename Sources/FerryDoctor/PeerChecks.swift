import FerryHome
import FerryKit
import Nearby
import NearbyPlatform

/// Checks for `Doctor` that another device is discovered, that it can be reached, and that the two devices
/// trust each other. It makes only probe connections, which need no consent from the other user.
struct PeerChecks {
  static let addressCommand: String = "`ferry trust ID --as NAME --address HOST`."
  private static let openFirewall: String =
    "`sudo ufw allow ferry` or `sudo firewall-cmd --add-service=ferry`"

  let service: Service
  let report: ([Finding]) -> Void

  func examine(_ query: PeerQuery) async throws {
    let directory: PeerDirectory = service.directory
    directory.browse(.native)
    let destination: Destination
    do {
      destination = try await service.resolver.resolve(query, timeout: Doctor.listeningTime)
    } catch let error as FerryError where error.status == .unreachable {
      report([unresolved(query)])
      return
    }
    let id: DeviceID = destination.device.id
    directory.browse(id.kind)
    try await within(Doctor.listeningTime) {
      try await directory.wait { !directory.reachability(of: destination).announced.isEmpty }
    }
    let known: PeerDirectory.Reachability = directory.reachability(of: destination)
    if id.isVisitor {
      // A visitor has no key, so there is no connection or trust to check.
      report([
        known.announced.isEmpty
          ? .problem(
            .seen, "\(destination.label) does not have the page open", remedy: "`ferry page` shows the URL.")
          : .ok(.seen, "\(destination.label) has the page open")
      ])
      return
    }
    let announced: [String] = known.announced
    let addresses: [String] = known.addresses
    guard !addresses.isEmpty else {
      report([unseen(destination.label, namesakeOf: destination.device)] + reasonsUnseen(destination.device))
      return
    }

    let name: String = destination.label
    if !announced.isEmpty { report([.ok(.seen, "\(name) announces itself at \(Self.list(announced))")]) }
    do {
      let connection: any DeviceConnection = try await directory.transport(for: id.kind)
        .connect(to: addresses, expecting: id, for: .probe)
      defer { connection.close() }
      let place: String = connection.address ?? Self.list(addresses)
      let answer = try await ProbeAnswer(from: connection)
      let device: Device = service.home.store.device(id, calling: connection.device.name)
      if announced.isEmpty { report([reachedUnseen(name)]) }
      report([.ok(.reachable, "\(name) proved its key at \(place)"), ourTrust(in: device)])
      if let answer { report(theirTrust(answer, name: device.label)) }
    } catch let error as NearbyError {
      try Task.checkCancellation()
      if announced.isEmpty, error.code != .untrusted, error.code != .declined {
        report([unseen(name, namesakeOf: destination.device)])
      }
      report([
        unreached(name, at: addresses, isAnnounced: !announced.isEmpty, error),
        ourTrust(in: destination.device),
      ])
    }
  }

  /// Returns the local reasons why a trusted device may not be found: no shared secret yet, or stored
  /// addresses that are not dialled on this network.
  private func reasonsUnseen(_ device: Device) -> [Finding] {
    let unmet: Finding = .note(
      .seen,
      "\(device.label) has not been connected yet, so it is not recognised while only trusted devices see it",
      remedy: "Run `ferry visibility everyone --for 10m` there. One connection is enough.")
    let elsewhere: Finding = .note(
      .seen,
      "\(device.label) was reached at \(Self.list(device.addresses)), which is not dialled on this network",
      remedy: "If that is its address here, keep it: \(Self.addressCommand)")
    return (service.home.visibility.unmet.contains { $0.id == device.id } ? [unmet] : [])
      + (device.addresses.isEmpty ? [] : [elsewhere])
  }

  /// Returns the finding for an operand that resolved to no device.
  private func unresolved(_ query: PeerQuery) -> Finding {
    let nearby: [Sighting] = service.directory.sightings
    guard case .word(let word) = query.form else { return unseen(query.description) }
    guard PeerQuery.isNumericHost(word), let address = try? Address(ferry: word) else {
      let known: [Device] = service.home.store.trusted + nearby.map(\.device)
      return unseen("\"\(query)\"", advice: known.suggestion(for: word))
    }
    let isAnnounced: Bool = nearby.contains { $0.addresses.contains(address.description) }
    return unreached(query.description, at: [address.description], isAnnounced: isAnnounced, nil)
  }

  /// Returns the finding for a device that discovery did not find, which points out any stranger that uses
  /// the device's name.
  private func unseen(_ name: String, namesakeOf device: Device) -> Finding {
    let claimants: [Device] = service.directory.strangers(of: device.id.kind)
    guard let other = claimants.first(where: { $0.isNamed(device.name) }) else { return unseen(name) }
    return .problem(
      .seen,
      "a device calls itself \(name), but its key (\(other.id.short)) is not the known one (\(device.id.short))",
      remedy:
        "If that device has a new identity, `ferry pair` on both offers to replace the old. If not, send it nothing."
    )
  }

  private func unseen(_ name: String, advice: String = "") -> Finding {
    .problem(
      .seen, "\(name) is not seen on this network",
      remedy: trimmed(
        "\(advice) Check that `ferry run` is running there, and run `ferry doctor` there: it may be visible "
          + "to trusted devices only. If all is well at both "
          + "ends, the network blocks multicast, as guest Wi-Fi often does: \(Self.addressCommand)"))
  }

  private func reachedUnseen(_ name: String) -> Finding {
    .note(
      .seen,
      "\(name) answers at its address but is not discovered: it is hidden from this device, "
        + "or multicast is blocked on the way",
      remedy:
        "Run `ferry doctor` there. If the network is the cause, keep its address: \(Self.addressCommand)")
  }

  private func unreached(_ name: String, at addresses: [String], isAnnounced: Bool, _ error: NearbyError?)
    -> Finding
  {
    let cause: String = error.map { " (\($0))" } ?? ""
    if error?.code == .untrusted {
      return .problem(
        .reachable, "another key answers in place of \(name)\(cause)",
        remedy:
          "Check the address. If that device has a new identity, `ferry pair` on both offers to replace the old."
      )
    }
    if error?.code == .declined {
      return .problem(
        .trust, "\(name) answers, but refuses this device\(cause)",
        remedy: "If this device is blocked there, run `ferry forget` for it there, then `ferry pair` on both."
      )
    }
    let port: String =
      addresses.first.flatMap { try? Address(ferry: $0) }.map { "port \($0.port)" } ?? "the port"
    let opening: String = "allow TCP \(port) in its firewall: \(Self.openFirewall)."
    return isAnnounced
      ? .problem(
        .reachable, "\(port) is blocked: \(name) announces itself but takes no connection",
        remedy: "On that device, \(opening)")
      : .problem(
        .reachable, "\(name) does not answer at \(Self.list(addresses))\(cause)",
        remedy:
          "Check the address and that `ferry run` is running there. If so, \(port) is blocked: \(opening)")
  }

  private func ourTrust(in device: Device) -> Finding {
    switch device.standing {
    case .trusted: .ok(.trust, "this device trusts \(device.label)")
    case .blocked:
      .problem(
        .trust, "this device refuses \(device.label)",
        remedy: "To undo that, run `ferry forget \(device.id.short)`.")
    case .stranger:
      .problem(
        .trust, "this device does not trust \(device.label)",
        remedy: "Run \(device.id.abilities.pairs ? "`ferry pair` on both devices, or " : "")"
          + "`ferry trust \(device.id) --as NAME`.")
    }
  }

  private func theirTrust(_ answer: ProbeAnswer, name: String) -> [Finding] {
    let idle: [Finding] =
      answer.isReceiving
      ? [] : [.problem(.reachable, "\(name) is only pairing", remedy: "Run `ferry run` there.")]
    guard !answer.trustsUs else { return idle + [.ok(.trust, "\(name) trusts this device")] }
    let consequence: String =
      switch answer.acceptance {
      case .ask?: "so each transfer waits until someone accepts it there"
      case .trusted?: "so it declines every transfer"
      case .all?: "though it accepts transfers from anyone"
      case nil: "and tells strangers nothing about itself"
      }
    return idle + [
      Finding(
        check: .trust, verdict: answer.acceptance == .all ? .note : .problem,
        summary: "\(name) does not trust this device, \(consequence)",
        remedy:
          "Run `ferry pair` on both devices, or run this there: `ferry trust \(service.home.id) --as NAME`.")
    ]
  }

  private static func list(_ addresses: [String]) -> String { printable(addresses.joined(separator: ", ")) }
}
