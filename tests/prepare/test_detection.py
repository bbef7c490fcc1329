"""VOC, COCO, DOTA, DIOR and FAIR1M sources."""

import json
import shutil

import numpy as np
import pytest

from mmringmo.errors import UserError
from tests.support.layouts import fair1m_xml, noise, save, voc_xml, write, write_download

SQUARE = '10 10 30 10 30 30 10 30'


def one_image(src, label_name, text, width=96, height=96):
    save(src / 'images/a.png', noise(np.random.RandomState(0), width, height))
    write(src / 'labels' / label_name, text)


def objects(data, scene='a'):
    record = data.record(scene, scenes=True)
    names = [data.manifest.classes[label] for label in record['labels']]
    return list(zip(names, record['boxes'], record['ignore'], strict=True))


def coco(**changes):
    annotation = {'image_id': 5, 'category_id': 9, 'bbox': [1, 2, 10.5, 20], 'iscrowd': 1}
    return json.dumps(
        {
            'images': [{'id': 5, 'file_name': 'D:\\work\\A.png', 'width': 96, 'height': 96}],
            'categories': [{'id': 2, 'name': 'tank'}, {'id': 9, 'name': 'ship'}],
            'annotations': [annotation | changes],
        }
    )


def test_voc_coordinates_are_kept_as_written(src, run):
    text = voc_xml([(' Tank & <co> ', (0, 0, 10.5, 20)), ('tank_&_<CO>', (5, 5, 9, 9), 1)], 0, 0)
    one_image(src, 'A.XML', '\ufeff' + text.replace('\n', '\r\n'))
    assert objects(run('voc')) == [
        ('Tank & <co>', [0, 0, 10.5, 20], False),
        ('Tank & <co>', [5, 5, 9, 9], True),
    ]


def test_dota_names_may_hold_spaces(src, run):
    lines = ['\ufeffimagesource:GF', 'gsd:null', f'{SQUARE} Small Car 1', '', f'{SQUARE}\tA220 ']
    one_image(src, 'a.txt', '\r\n'.join(lines))
    square = [int(value) for value in SQUARE.split()]
    assert objects(run('dota')) == [('Small Car', square, True), ('A220', square, False)]


def test_coco_keeps_its_categories_and_crowds(src, run):
    one_image(src, 'all.json', '\ufeff' + coco())
    write(src / 'meta.json', '[]')
    data = run('coco')
    assert data.manifest.classes == ['tank', 'ship']
    assert objects(data, 'a.png') == [('ship', [1, 2, 11.5, 22], True)]


def test_coco_namesakes_are_told_apart_by_split(src, run):
    for split in ('train', 'valid'):
        one_image(src / split, '_annotations.coco.json', coco())
    assert [r['scene'] for r in run('coco').records('val')] == ['valid/images/a.png']


@pytest.mark.parametrize(
    'kind, text, message',
    [
        ('voc', voc_xml([('car', (1, 1, 9, 9))])[:-9], 'not valid XML'),
        ('voc', '<html/>', 'holds <html>'),
        ('voc', voc_xml([('car', (1, 1, '9,5', 9))]), r"object 1, needs 4 numbers.*'9,5'"),
        ('voc', voc_xml([('car', (1, 1, 'nan', 9))]), 'needs 4 numbers'),
        ('voc', voc_xml([('', (1, 1, 9, 9))]), 'has no <name>'),
        ('voc', voc_xml([('car', (1, 1, 9, 9), 'maybe')]), "difficulty 'maybe'"),
        ('voc', voc_xml([('car', (1, 1, 9, 9))]).replace('bndbox', 'robndbox'), 'no <bndbox>'),
        ('voc', voc_xml([('car', (1, 1, 9, 9))], 48, 48), 'is for 48 x 48 px'),
        ('voc', voc_xml([('cra', (1, 1, 9, 9))]), "unknown class 'cra'"),
        ('voc', voc_xml([]), 'no object with an area'),
        ('dota', '0 0.5 0.5 0.1 0.1', 'line 1, is'),
        ('dota', '0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3', "'0.3' as its class"),
        ('dota', f'\n{SQUARE} car 0.93', "line 2, has the difficulty '0.93'"),
        ('coco', coco()[:-5], 'not a valid COCO file'),
        ('coco', coco().replace('"tank"', 'null'), 'category 2 has no name'),
        ('coco', coco(category_id=3), 'category_id 3'),
        ('coco', coco(image_id=3), 'image_id 3'),
        ('coco', coco(bbox=[1, 2, 3, 4, 0.5]), 'needs 4 numbers'),
        ('coco', coco().replace('A.png', 'b.png'), r'b\.png.*not in the source'),
    ],
)
def test_a_faulty_label_file_is_named(kind, text, message, src, run):
    name = {'voc': 'a.xml', 'dota': 'a.txt', 'coco': 'a.json'}[kind]
    one_image(src, name, text)
    with pytest.raises(UserError, match=f'{name}.*{message}'):
        run(kind, classes=['car', 'ship'])


def test_a_missing_label_file_needs_a_decision(src, run):
    write_download('dota', src)
    (src / 'labelTxt/P0003.txt').unlink()
    with pytest.raises(UserError, match=r'P0003\.png has no label file.*--missing-labels'):
        run('dota')
    assert run('dota', missing_labels='skip').findings('dropped', 'label') == {'P0003.png': 1}
    assert objects(run('dota', missing_labels='empty'), 'P0003') == []


def test_a_long_bridge_is_still_trained_on(src, run):
    one_image(src, 'a.txt', '10 20 290 20 290 30 10 30 bridge 0', width=300, height=64)
    data = run('dota', tile=64, overlap=0)
    assert [record['ignore'] for record in data.records()] == [[True], [False], *[[True]] * 3]
    assert data.findings('kept', 'too large') == {'a.png': 1}
    assert objects(data) == [('bridge', [10, 20, 290, 20, 290, 30, 10, 30], False)]


def test_split_lists_are_honoured(src, run):
    write_download('voc', src)
    lists = {'train': '0\n1.jpg\n', 'val': '\ufeff2\r\n\r\n', 'trainval': '0\n1\n2\n3\n'}
    lists['test'] = 'JPEGImages\\4.JPG Annotations\\4.xml\n 5 \n'
    for name, text in lists.items():
        write(src / f'ImageSets/Main/{name}.txt', text)
    write(src / 'ImageSets/Segmentation/train.txt', '4\n')
    data = run('voc')
    names = {s: [r['name'] for r in data.records(s, scenes=True)] for s in data.sizes()}
    assert names == {'train': ['0', '1', '3'], 'val': ['2'], 'test': ['4', '5']}
    assert len(data.findings('dropped', 'no split list')) == 4
    assert run('voc', train_ratio=0.5, val_ratio=0).sizes() == {'train': 5, 'test': 5}

    write(src / 'ImageSets/Main/test.txt', '3\n')
    with pytest.raises(UserError, match=r"test\.txt and .*trainval\.txt both name '3'"):
        run('voc')
    for name in ('train', 'trainval'):
        write(src / f'ImageSets/Main/{name}.txt', '')
    with pytest.raises(UserError, match='name no training image'):
        run('voc')


def test_validation_can_be_taken_from_a_given_training_split(src, run):
    write_download('dota', src / 'train')
    write_download('dota', src / 'test', seed=1)
    for split in ('train', 'test'):  # these add nothing to what the folders say
        write(src / f'{split}.txt', 'P0000\n')
    assert run('dota').manifest.roles == {'train': ['train'], 'val': [], 'test': ['test']}
    assert run('dota', val_ratio=0.2).sizes() == {'train': 8, 'val': 2, 'test': 10}
    write_download('dota', src / 'more')
    for path in src.glob('*.txt'):
        path.unlink()
    with pytest.raises(UserError, match=r'more.*is in no train, val or test folder'):
        run('dota')


def test_few_scenes_get_no_validation_split(src, run):
    write_download('voc', src)
    assert run('voc', exclude=['0.jpg']).sizes() == {'train': 7, 'test': 2}


def test_dior_has_all_twenty_classes_in_any_spelling(src, run):
    write_download('dior', src)
    for path in src.glob('Annotations/Horizontal*/117*.xml'):
        text = path.read_text().replace('Expressway-Service-area', 'expressway service area')
        path.write_text(text.replace('<width>96', '<width>800'))
    data = run('dior')
    assert list(data.manifest.splits['test'].per_class.values()) == [1] * 20
    assert data.manifest.classes[6:8] == ['dam', 'Expressway-Service-area']
    assert data.record('11726', scenes=True)['width'] == 96
    assert len(data.findings('kept', 'another size')) == 5


def test_dior_copies_in_other_layouts(src, run):
    write_download('dior', src / 'official')
    for pattern, folder in (('JPEG*/*', 'JPEGImages'), ('*/Horizontal*/*', 'Annotations')):
        (src / 'merged' / folder).mkdir(parents=True)
        for path in (src / 'official').glob(pattern):
            shutil.copy(path, src / 'merged' / folder)
    assert run('dior', src / 'merged').sizes() == {'train': 5, 'test': 5}

    for path in (src / 'official').glob('*/*/117*.xml'):
        path.unlink()
    manifest = run('dior', src / 'official').manifest
    assert not manifest.splits['test'].labelled
    assert manifest.roles == {'train': ['train'], 'val': [], 'test': ['val']}


def test_fair1m_numbers_may_repeat_between_parts_but_not_within_one(src, run):
    write_download('fair1m', src)
    (src / 'validation/labelXml').rename(src / 'validation/labelXmls')
    text = fair1m_xml([('Small-Car', [(1, 1), (9.5, 1), (9.5, 9), (1, 9)])])
    write(src / 'train/part2/labelXml/0.xml', text.replace(',', ', '))
    data = run('fair1m')
    assert objects(data, 'train/part2/0') == [('Small Car', [1, 1, 9.5, 1, 9.5, 9, 1, 9], False)]
    assert objects(data, 'train/part1/0')[0][0] == 'Boeing737'
    assert data.manifest.splits['val'].per_class['other-airplane'] == 1
    assert [r['name'] for r in data.records('test', scenes=True)] == ['0', '1', '2']
    assert not data.manifest.splits['test'].labelled

    shutil.copy(src / 'train/part2/images-1/0.tif', src / 'train/part2/images-2')
    with pytest.raises(
        UserError, match=r'images-1/0\.tif and .*images-2/0\.tif stand for the same'
    ):
        run('fair1m')


def test_fair1m_without_validation_is_scored_on_scenes_set_aside(src, run):
    write_download('fair1m', src)
    shutil.rmtree(src / 'validation')
    data = run('fair1m')
    assert data.sizes() == {'train': 8, 'val': 2, 'test': 3}
    assert data.manifest.roles['test'] == ['val']
    assert '2 of its 10 scenes are set aside' in data.manifest.partial[-1]
