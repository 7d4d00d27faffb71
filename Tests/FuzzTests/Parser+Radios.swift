import FerryHotspot

@testable import NearbyBluetooth

extension Parser {
  static let radios: [Parser] = [hotspotMessage, bluetoothDescription, bluetoothPlace]

  private static let hotspotMessage = Parser(
    "hotspot-message",
    texts: [
      #"{"radio":{"card":{"canHost":true,"hasFiveGHz":false,"nonce":7}}}"#,
      #"{"up":{"plan":1,"address":"[fe80::1]:23779"}}"#, #"{"refused":{"cause":"no","isDeclined":true}}"#,
    ]
  ) { text in
    if case .refused(let cause, _) = try accepted(HotspotMessage(text)) { try requireHarmless(cause) }
  }

  private static let bluetoothDescription = Parser(
    "bluetooth-description",
    samples: [BluetoothAdvertisement.description(of: [bytes("_v=1"), bytes("_name=bob")])]
  ) { input in
    let text = try BluetoothAdvertisement.text(in: input)
    let again = try? BluetoothAdvertisement.text(in: BluetoothAdvertisement.description(of: text))
    try require("a description survives being written again", again == text)
  }

  private static let bluetoothPlace = Parser("bluetooth-place", texts: ["00:1a:7d:da:71:13/public/128"]) {
    text in
    let place = try accepted(BluetoothPlace(text))
    try require("a place survives being written again", BluetoothPlace(place.description) == place)
  }
}
